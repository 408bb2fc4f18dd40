"""Small edits of general kinds, made from the syntax tree. The replay asks "what if?" of them; the fix search tries them."""
