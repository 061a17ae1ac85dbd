"""Writes co2.csv beside this file. Needs statsmodels."""

from pathlib import Path

from statsmodels.datasets import co2

monthly = co2.load_pandas().data["co2"].resample("MS").mean().dropna()
rows = [f"{date.year + (date.month - 1) / 12:.6f},{ppm:.3f}" for date, ppm in monthly.items()]
Path(__file__).with_suffix(".csv").write_text("\n".join(["year,ppm", *rows, ""]))
