# NVIDIA B200. No figure here was measured by this project. Sources:
#   [guide]  CUDA C++ Programming Guide and the PTX ISA, compute capability 10.0; NVIDIA's data sheet
#   [sim]    the fitted B200 parameters of the FlashGPU-Sim simulator, and its measurements of tcgen05
#   [tlx]    times of TMA loads reported in facebookexperimental/triton, pull request 1219
#   [serve]  times of GEMMs in three serving engines, published by ai-dynamo/aiconfigurator
#   [sass]   the stall counts that ptxas 13.0 gives our kernels
#   [guess]  our estimate
units: {tc: 1, sfu: 1, alu: 1, lsu: 1}
groups: 4               # compute groups at most, beside the warps that load and that issue MMAs
regs: 255               # [guide]
regs_total: 512         # 65,536 registers over 128 threads [guide]
memories:
  smem: 232448          # 227 KiB a block [guide]
  tmem: 512             # columns of 128 lanes [guide]
bandwidth:              # of each SM in a cycle; bytes, unless it says otherwise
  smem: 128             # [sim]
  l2: 74                # with all SMs loading, at 1.08 GHz; it will be less at a higher clock [sim]
  issue: 104            # threads' instructions: 81% of the 128 that four schedulers can issue; as on the H100 [guess]
  registers: 1024       # read; each scheduler has two banks, and each gives one register of a warp [guess]
  loader: 1             # cycles of the one warp that issues the fetches
in_order: true
target: blackwell
costs:
  # Only predictions of a whole kernel's time use these.
  sms: 148              # [sim]
  clock_mhz: 1965       # the highest; fitted with `power_clock_mhz`. If you set another, power does not lower it [serve]
  dram_gb_per_s: 8000   # HBM3e's peak [guide]
  dram_percent: 85      # of that peak, which thin GEMMs reach [serve]
  l2_mib: 126           # [guide]
  launch_ns: 3000       # the smallest GEMMs take 2.5 us [serve]
  power_clock_mhz: 1325 # to which power holds a long kernel that keeps every SM busy; fitted to large GEMMs [serve]
  power_delay_us: 20    # the length of a kernel whose clock falls half as far; fitted with it [serve]
  sm_load_rate: 74      # bytes a cycle that one SM takes from L2 when few are loading; as `l2` [guess]
  cluster_sms: 120      # that clusters of more than two blocks fill; as on the H100 [guess]
  counter_latency: 4000 # cycles from a block's last store until another has seen its counter; as on the H100 [guess]
  peer_latency: 193     # cycles of a load from the shared memory of another block of the cluster; as on the H100 [guess]
  peer_load_rate: 16    # bytes a cycle of such loads; as on the H100 [guess]
  # Work that one SM does in a cycle.
  landing_rate: 128     # bytes that TMA could write to shared memory if it had the port to itself [sim]
  mma_flops: 8192       # with 16-bit operands and 128 rows; twice that with 8-bit ones [sim]
  fma_rate: 128         # f32 add, multiply and fused multiply-add, in pairs or singly [sim]
  alu_rate: 64          # integer, compare, select, min, max and packing conversions [sim]
  sfu_rate: 16          # exp2, log2, tanh, reciprocal, square root; other conversions [sim]
  shuffle_rate: 32      # [sim]
  tensor_memory_rate: 256 # bytes that each warp loads [sim]; stores are taken to be as fast [guess]
  # Cycles.
  mma_issue: 10         # for each tcgen05.mma, with its descriptors [sass]
  mma_latency: 210      # from its last cycle on the tensor cores to its commit's arrival: the middle of 150 to 270 [sim]
  alu_latency: 4        # [sim]
  sfu_latency: 18       # [sim]
  shuffle_latency: 25   # [guess]
  shared_latency: 30    # [guess]
  tensor_memory_latency: 59 # of a load [sim]
  barrier_wait: 32      # a wait that succeeds at once [sim]
  barrier_arrive: 29    # [sim]
  named_barrier: 24     # [sim]
  load_latency: 700     # from a free ring slot to the first bytes of its TMA load [tlx]
  load_cycles_per_kib: 14 # at the rate of `l2` [sim]
  branch_latency: 12    # more than its stall count, for a branch that is taken; as on the H100 [guess]
  barrier_test: 32      # from a test of an mbarrier to its answer [sim]
  proxy_fence: 57       # after stores to shared memory; as on the H100 [guess]
  # The SM's cache of instructions; as on the H100.
  code_cache_kib: 32    # [guess]
  code_load_rate: 8     # bytes a cycle, after a miss [guess]
  code_latency: 100     # cycles of a miss [guess]
  # The tensor cores.
  mma_queue: 5          # MMAs that a thread may have issued and that have not begun; as on the H100 [guess]
  # Registers that a compute thread needs beside its values: addresses, counters, columns on their way.
  spare_regs: 48        # [guess]
