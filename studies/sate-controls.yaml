# SATE-Bench's baselines and controls, on the model that the paper uses for them.
#   viewseek eval benchmark --config studies/sate-controls.yaml --out runs/controls
preset: upstream
model: gemini/gemini-3.1-flash-lite
judge: gemini/gemini-2.5-flash-lite
arms: [all]
