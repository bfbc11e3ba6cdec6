# ray up cluster/lab.yaml, after replacing what is in capitals. See docs/clusters.md.
# Each machine needs SSH, Docker and NVIDIA's container toolkit. Ray finds its GPUs and names them H100 or GeForce-RTX-3090.
cluster_name: viewseek
provider:
  type: local
  head_ip: HEAD_HOST
  worker_ips: [H100_HOST, RTX3090_HOST]
auth: {ssh_user: USER}
docker:
  image: REGISTRY/viewseek
  container_name: viewseek
  run_options: ["--ulimit nofile=65536:65536", "--volume viewseek-models:/root/.cache/huggingface"]
  head_run_options: ["--volume /srv/viewseek:/srv/viewseek", "--env VIEWSEEK_RUNS=/srv/viewseek/runs"]  # data too

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token
setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    cd /opt/viewseek && ulimit -n 65536 && RAY_AUTH_MODE=token
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - cd /opt/viewseek && ulimit -n 65536 && RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
