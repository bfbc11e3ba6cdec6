# The 3D paper's ablations, which it reports on Nr3D, SQA3D and ScanQA.
#   viewseek eval nr3d_test.csv --scenes scans --config studies/agents-ablations.yaml --out runs/ablations
models_file: ../cluster/models/h100.yaml
model: Qwen/Qwen2.5-VL-72B-Instruct
arms: [all]
