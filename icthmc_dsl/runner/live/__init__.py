"""Queries on one subject, whose readings arrive one by one."""
