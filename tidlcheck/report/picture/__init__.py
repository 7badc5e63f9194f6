"""The picture of a partition, in the manner of TI's runtimes_visualization.svg."""
