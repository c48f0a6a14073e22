"""Columns learned from texts: `bag` finds the terms, `gate` asks if they tell anything, and `columns` derives them."""
