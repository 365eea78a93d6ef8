"""Operators that run graphs, and the sequences and optionals that those pass around."""

from onnxlens.core.operators.record import Family, Trait

declare = Family(__name__, "data")

declare("If Loop Scan", Trait.RUNS_GRAPHS, category="control")
declare("SequenceMap", Trait.RUNS_GRAPHS)
declare("SequenceConstruct", Trait.JOINS)
declare("SequenceAt OptionalGetElement", Trait.MOVES)
declare("SequenceEmpty SequenceInsert SequenceErase SequenceLength SplitToSequence ConcatFromSequence")
declare("Optional OptionalHasElement")
