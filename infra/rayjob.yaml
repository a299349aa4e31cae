# kubectl create secret generic noisyor --from-env-file=FILE   (AWS_* and MLFLOW_* variables)
# kubectl apply -f infra/rayjob.yaml                           (after naming your images and bucket)
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: noisyor
spec:
  entrypoint: >-
    noisyor run --config configs/yelp.yaml --out s3://noisyor/runs/yelp --workers 4
    --set cluster.gpu=true
  runtimeEnvYAML: |
    env_vars:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      TFDS_DATA_DIR: s3://noisyor/tfds
  # If the head dies, the job starts again and goes on from its last checkpoint.
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    # Ray's head does not start without a token. KubeRay 1.6 or later makes one for every pod.
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: ray-head
              image: noisyor:cpu
              envFrom:
                - secretRef: {name: noisyor}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: noisyor:cuda
                envFrom:
                  - secretRef: {name: noisyor}
                resources:
                  requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
