"""Reading and preparing the images that models see."""
