"""The passes of simplify. Each keeps what every remaining value holds, so facts stay true between inferences."""
