"""The NumPy interpreter: `planner` binds nodes to kernels and orders them, and `plan` executes the result."""
