"""The debugger as a person uses it: inputs, breakpoints, values and reports."""
