"""Answers from a patient's record."""

from fastapi import APIRouter

router = APIRouter(tags=["health record"])
