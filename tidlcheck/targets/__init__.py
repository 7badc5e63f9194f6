"""What a model is checked against: the chip, the TIDL release and the compile options."""
