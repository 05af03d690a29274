FROM scratch AS cuda
COPY bin/ /bin/
# As in NVIDIA's CUDA images.
ENV PATH=/bin NVIDIA_VISIBLE_DEVICES=all

FROM scratch AS pause
COPY bin/ /bin/
ENV PATH=/bin
USER 65535:65535
CMD ["sh", "-c", "trap 'exit 0' TERM INT; sleep 2147483647 & wait"]
