"""Runs the program, edited or not, where it can harm nothing."""
