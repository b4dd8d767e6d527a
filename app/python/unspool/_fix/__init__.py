"""`unspool fix`: writes changes to a program, tries each in a private copy, and keeps those that are proved."""
