"""The notebook widget: paints scenes, renders forms and forwards input."""
