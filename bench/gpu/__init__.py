"""The code of tools/gpu-test.

The command itself uses only Python's standard library, and never touches the GPU:

    command.py      the options, and the order of work
    pack.py         gathers the folder that goes to another machine
    host.py         what this machine has, and how to start programs on it
    stages.py       what to run, most valuable first
    kernel_cases.py the cases of `twillc run`
    contests.py     what is timed, against whom, and with which goals
    supervisor.py   runs tasks in processes, within their limits and the budget
    results.py      the folder of results
    report.py       the report, as JSON and as Markdown, with the tables of figures.py

These run in child processes, where a fault or a hang ends only the child:

    survey.py       finds the GPU and NVRTC
    stuck.py        runs a kernel that hung again, to name its stuck waits
    launcher.py     builds and runs a C++ program around generated launchers
    worker.py       runs the cases of those below, which need PyTorch
    torch_cases.py  launches from Python
    timing.py       checks and times a contest, with problems.py, devices.py and triton_kernels.py
    sweep.py        times the benchmarks' works, with clock.py
    variants.py     FlexAttention beside PyTorch's own
    decoding.py     a Llama model beside transformers
"""
