"""Small mutants of general kinds, made from the syntax tree. The replay and the fix search both try them."""
