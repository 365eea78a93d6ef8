"""The essential view: shape arithmetic as its result, quantisers as badges, and an idiom as one card."""
