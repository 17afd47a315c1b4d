"""Code for applications, made from a program's declarations."""
