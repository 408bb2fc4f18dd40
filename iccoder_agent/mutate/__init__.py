"""Mutation operators, and the mutants that they make of a design.

A mutant is the design with one small change. Here the design is already faulty, and each operator undoes a kind of
mistake, so a mutant may be the repair. Its `prior`, written beside the operator, says how common that mistake is:
about 0.9 for a classic slip such as `<` for `<=`, and about 0.3 for one guess among many. The priors are judgements,
and only their order matters much.

`statements` and `declarations` make the mutants. `local_operators` and `scope_operators` change one node of an
expression, `spelling` writes the new text, and `builders` makes the new node. Nothing here runs or ranks a mutant.
"""
