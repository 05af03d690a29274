# From the project's folder: docker build --platform linux/amd64 -f deploy/Dockerfile -t REPOSITORY:0.2.0 .
# To use a binary from deploy/build-static instead, add: --build-context builder=FOLDER
FROM rust:1.100-bookworm AS builder
RUN rustup component add llvm-tools
WORKDIR /source
COPY . .
RUN deploy/build-static /

FROM scratch
LABEL org.opencontainers.image.title=gpuveil org.opencontainers.image.licenses=Apache-2.0
COPY --from=builder /gpuveil /gpuveil
# A number, so that the kubelet can tell that it is not root. Any other user works too.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/gpuveil"]
CMD ["serve"]
