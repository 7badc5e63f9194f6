"""The rewrites of TFLite operators. They keep to rank 4, and write no SUB and no TRANSPOSE."""
