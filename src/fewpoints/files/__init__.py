"""Tables in; the model file in and out."""
