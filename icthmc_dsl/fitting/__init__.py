"""Maximum likelihood: `maximise.maximise` takes a model with `fit(x)` to an `estimate.Estimate`."""
