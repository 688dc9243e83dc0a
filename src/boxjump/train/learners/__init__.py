"""A file for each learner in `settings.LEARNERS`, which names its class `LEARNER`."""
