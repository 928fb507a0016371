"""Where does the error go? Answers as plain data that prints itself."""
