"""Stage 5: edits at the suspects, proved or refuted by simulation."""
