"""Top and chase frames, drawn from poses with no GPU, display or assets."""
