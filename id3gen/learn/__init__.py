"""Learn a rule set from histograms: binning, split search, growth, pruning and compaction."""
