"""The runtimes that execute the network: one for the CPU, and several for GPUs."""
