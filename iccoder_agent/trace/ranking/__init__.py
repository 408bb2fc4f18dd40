"""Stages 3 and 4: the slice, structural faults, what-if trials and the score of each line."""
