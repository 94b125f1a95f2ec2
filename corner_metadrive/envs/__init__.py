"""`CornerPercentile-v0`: the Gymnasium env in MetaDrive, and the vector env that runs the same rules without it."""
