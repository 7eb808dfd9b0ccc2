"""Reading every lab's files, and writing ours and theirs."""
