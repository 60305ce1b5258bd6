"""Reading image, video and mask files, and finding and pairing them in folders."""
