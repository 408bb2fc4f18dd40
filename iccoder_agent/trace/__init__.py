"""From a failing log to the faulty line: failures, static cone, slice, mutation analysis and explanation."""
