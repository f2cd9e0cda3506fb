# Calibrated on "NVIDIA H100 80GB HBM3".
# A figure marked `kept` is that of the machine that `twillc calibrate` started from.
units:
  tc: 1                        # kept
  sfu: 1                       # kept
  alu: 1                       # kept
  lsu: 1                       # kept
groups: 4                      # kept
regs: 255                      # kept
regs_total: 512                # kept
memories:
  smem: 232448                 # kept
bandwidth:
  smem: 128                    # measured: 128.0, was 128
  l2: 46                       # measured: 45.9, was 36
  issue: 104                   # kept
  registers: 1024              # kept
  loader: 1                    # kept
in_order: true
target: hopper
costs:
  sms: 132                     # measured: 132.0, was 132
  clock_mhz: 1575              # measured: 1574.6, was 1755
  dram_gb_per_s: 3350          # kept
  dram_percent: 93             # kept
  l2_mib: 50                   # kept
  launch_ns: 3000              # kept
  power_clock_mhz: 1450        # kept
  power_delay_us: 500          # kept
  sm_load_rate: 64             # kept
  cluster_sms: 120             # kept
  peer_latency: 193            # kept
  peer_load_rate: 16           # kept
  mma_flops: 4096              # measured: 4096.0, was 4096
  fma_rate: 128                # measured: 126.8, was 128
  alu_rate: 64                 # measured: 63.8, was 64
  sfu_rate: 16                 # measured: 16.0, was 16
  shuffle_rate: 32             # measured: 32.0, was 32
  mma_issue: 11                # measured: 11.0, was 12
  mma_latency: 62              # measured: 62.0, was 66
  alu_latency: 4               # measured: 4.0, was 4
  sfu_latency: 17              # measured: 17.0, was 19
  shuffle_latency: 24          # measured: 24.0, was 25
  shared_latency: 23           # measured: 23.0, was 30
  barrier_wait: 42             # measured: 41.7, was 43
  barrier_arrive: 6            # measured: 6.0, was 6
  named_barrier: 30            # measured: 30.4, was 37
  load_latency: 314            # measured: 313.7, was 600
  load_cycles_per_kib: 9       # measured: 9.4, was 25
  branch_latency: 12           # kept
  barrier_test: 36             # kept
  proxy_fence: 57              # kept
  mma_queue: 5                 # kept
  mma_register_percent: 50     # kept
  mma_dispatch_percent: 45     # kept
  spare_regs: 20               # kept
