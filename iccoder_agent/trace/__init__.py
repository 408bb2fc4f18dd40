"""From a failing log to the faulty line, and on to a fix."""
