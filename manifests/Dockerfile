# After `make static`: docker build -f manifests/Dockerfile -t localhost/podberth:0.1.0 dist
FROM scratch
COPY podberth /podberth
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/podberth"]
