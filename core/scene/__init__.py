"""The drawing as data: blocks, layout, and the shapes that every face paints."""
