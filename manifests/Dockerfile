# After `make image`: docker build -f manifests/Dockerfile -t localhost/podberth:0.4.0 dist
FROM scratch
COPY podberth /podberth
COPY licenses /licenses
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/podberth"]
