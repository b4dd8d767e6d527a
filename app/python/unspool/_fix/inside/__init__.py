"""The part that runs inside the program: it serves the edited source, seeds, and notes what each call does."""
