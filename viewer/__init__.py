"""The desktop app: paints scenes, renders forms and forwards input."""
