"""Getting better from labels: training, the gate, and the queue."""
