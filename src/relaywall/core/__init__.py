"""The data types, and what every layer needs: errors, units, memory and progress."""
