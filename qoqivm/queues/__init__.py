"""Steps carried out by applications."""
