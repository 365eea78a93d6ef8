"""Whole-model surgery. Each transform works on a draft, which is checked and then committed as one undo step."""
