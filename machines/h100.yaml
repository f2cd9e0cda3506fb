# NVIDIA H100 SXM. Sources:
#   [ours]   `twillc calibrate` on one H100 (bench/measured/h100_calibrated.yaml)
#   [works]  fitted to the times of whole kernels on that GPU (bench/measured/h100.jsonl)
#   [guide]  CUDA C++ Programming Guide and Best Practices Guide, compute capability 9.0
#   [sim]    the fitted H100 and H200 parameters of the FlashGPU-Sim simulator
#   [probe]  the timings of small kernels on an H100 that the same project publishes
#   [fit]    ours, to FlashAttention-3's published times (docs/replay.md)
#   [serve]  times of GEMMs in three serving engines, published by ai-dynamo/aiconfigurator
#   [guess]  our estimate, to be calibrated
units: {tc: 1, sfu: 1, alu: 1, lsu: 1}
groups: 4               # compute groups at most; a fifth would leave each under 100 registers
regs: 255               # [guide]
regs_total: 512         # 65,536 registers over 128 threads [guide]
memories: {smem: 232448} # 227 KiB a block [guide]
bandwidth:              # of each SM in a cycle; bytes, unless it says otherwise
  smem: 128             # [ours]
  l2: 46                # with all SMs loading [ours]
  issue: 104            # threads' instructions: 81% of the 128 that four schedulers can issue [fit]
  registers: 1024       # read; each scheduler has two banks, and each gives one register of a warp [guess]
  loader: 1             # cycles of the one warp that issues the fetches
in_order: true
target: hopper
costs:
  # Only predictions of a whole kernel's time use these.
  sms: 132              # [guide]
  clock_mhz: 1850       # the highest on the tensor cores. If you set another, power does not lower it [works]
  dram_gb_per_s: 3350   # the peak of its HBM3, from NVIDIA's data sheet
  dram_percent: 93      # of that peak, which thin GEMMs reach [serve]
  l2_mib: 50            # [guide]
  launch_ns: 2000       # in a CUDA graph, with the first access to DRAM [works]
  power_clock_mhz: 1330 # to which power holds a long kernel that keeps all tensor cores busy [works]
  power_delay_us: 500   # the length of a kernel whose clock falls half as far; fitted to large GEMMs [serve]
  sm_load_rate: 109     # bytes a cycle that one SM takes from L2 when few are loading [ours]
  cluster_sms: 120      # that clusters of more than two blocks fill, as Accel-Sim's probe of their placement found
  counter_latency: 4000 # cycles from a block's last store until another has seen its counter [works]
  peer_latency: 193     # cycles of a load from the shared memory of another block of the cluster, on an H200 [probe]
  peer_load_rate: 16    # bytes a cycle of such loads: 3.27 TB/s over 114 SMs, in Luo et al. (arXiv 2402.13499)
  # Work that one SM does in a cycle.
  landing_rate: 256     # bytes that TMA could write to shared memory if it had the port to itself; at least [works]
  mma_flops: 4096       # with 16-bit operands; twice that with 8-bit ones [ours]
  fma_rate: 128         # f32 add, multiply and fused multiply-add [ours]
  alu_rate: 64          # integer, compare, select, min, max and packing conversions [ours]
  sfu_rate: 16          # exp2, log2, tanh, reciprocal, square root; other conversions [ours]
  shuffle_rate: 32      # [ours]
  # Cycles.
  mma_issue: 11         # for each wgmma instruction, with its descriptors [ours]
  mma_latency: 62       # from its last cycle on the tensor cores to its result [ours]
  alu_latency: 4        # [ours]
  sfu_latency: 17       # [ours]
  shuffle_latency: 24   # [ours]
  shared_latency: 23    # [ours]
  barrier_wait: 42      # a wait that succeeds at once [ours]
  barrier_arrive: 6     # [ours]
  named_barrier: 30     # from an arrival to the waiting group's next instruction [ours]
  load_latency: 600     # from a free ring slot to the first bytes of its TMA load; an idle GPU takes 314 [guess]
  load_cycles_per_kib: 25 # with all SMs loading [sim]
  branch_latency: 12    # more than its stall count, for a branch that is taken [probe]
  barrier_test: 36      # from a test of an mbarrier to its answer [probe]
  proxy_fence: 57       # after stores to shared memory; the middle of 48 to 66 [probe]
  # The SM's cache of instructions.
  code_cache_kib: 32    # [works]
  code_load_rate: 8     # bytes a cycle, after a miss [works]
  code_latency: 100     # cycles of a miss [works]
  # The tensor cores.
  mma_queue: 5          # MMAs that a warp may have issued and that have not begun [probe]
  mma_register_percent: 50 # of the register banks' reads: one register of the accumulator in each cycle
  mma_dispatch_percent: 45 # of each scheduler's issue slots, while they run [fit]
  # Registers that a compute thread needs beside its values: addresses, counters, temporaries.
  spare_regs: 20        # [guess]
