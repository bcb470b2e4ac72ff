# What `noderoll check`, `snapshot` and `rehearse` read. Apply it, and then bind it:
#   kubectl create clusterrolebinding noderoll-check --clusterrole noderoll-check --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: noderoll-check
rules:
  - apiGroups:
      - ""
    resources:
      - nodes
      - pods
      - persistentvolumeclaims
      - persistentvolumes
    verbs:
      - list
  - apiGroups:
      - ""
    resources:
      - namespaces
      - serviceaccounts
      - resourcequotas
      - limitranges
    verbs:
      - list
  - apiGroups:
      - ""
    resources:
      - services
    verbs:
      - list
      - get
  - apiGroups:
      - apps
    resources:
      - deployments
      - statefulsets
      - daemonsets
    verbs:
      - list
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
      - list
  - apiGroups:
      - autoscaling
    resources:
      - horizontalpodautoscalers
    verbs:
      - list
  - apiGroups:
      - storage.k8s.io
    resources:
      - volumeattachments
      - csinodes
    verbs:
      - list
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceslices
      - resourceclaims
    verbs:
      - list
  - apiGroups:
      - networking.k8s.io
    resources:
      - networkpolicies
    verbs:
      - list
  - apiGroups:
      - scheduling.k8s.io
    resources:
      - priorityclasses
    verbs:
      - list
  - apiGroups:
      - node.k8s.io
    resources:
      - runtimeclasses
    verbs:
      - list
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - validatingwebhookconfigurations
      - mutatingwebhookconfigurations
    verbs:
      - list
  - nonResourceURLs:
      - /metrics
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - configmaps
    resourceNames:
      - kube-proxy
      - kube-proxy-config
      - kubelet-config
    verbs:
      - get
  - apiGroups:
      - flowcontrol.apiserver.k8s.io
    resources:
      - flowschemas
      - prioritylevelconfigurations
    verbs:
      - list
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs:
      - list
  - apiGroups:
      - networking.k8s.io
    resources:
      - ipaddresses
      - servicecidrs
    verbs:
      - list
  - apiGroups:
      - storage.k8s.io
    resources:
      - volumeattributesclasses
    verbs:
      - list
