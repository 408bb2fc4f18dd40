"""Stages 3 and 4: the slice, structural faults, mutation analysis and the suspiciousness of each line."""
