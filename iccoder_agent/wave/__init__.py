"""Waveform dumps: readers, times and summaries."""
