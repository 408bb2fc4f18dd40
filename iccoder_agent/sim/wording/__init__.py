"""What testbenches print, in English and Chinese, and what it means."""
