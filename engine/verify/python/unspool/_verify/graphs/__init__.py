"""The graph level: compiled code against its graph, on copies of the real inputs. None of the program runs again."""
