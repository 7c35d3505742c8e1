"""The file suffixes of pictures and clips: those that are read, and those that are not."""

PICTURE_SUFFIXES = (
    ".apng .avif .avifs .bmp .dib .heic .heics .heif .heifs .hif .j2c .j2k .jfif .jif .jp2 .jpe "
    ".jpeg .jpf .jpg .jps .jpx .mpo .pbm .pcx .pgm .pjpeg .png .pnm .ppm .psd .qoi .tga .tif .tiff "
    ".webp"
)
COMMON_CLIP_SUFFIXES = (
    ".3gp .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .ts .webm .wmv"
)
CLIP_SUFFIXES = (
    f"{COMMON_CLIP_SUFFIXES} .3g2 .3gpp .asf .divx .dv .f4v .m2t .mod .mpe .mxf .qt .rm .rmvb .tod "
    ".vob .vro"
)
# Audio files count as clips, so that the error message can say that they hold only audio.
AUDIO_SUFFIXES = ".aac .flac .m4a .mp3 .ogg .opus .wav"

RAW_SUFFIXES = (
    ".3fr .ari .arq .arw .bay .cap .cr2 .cr3 .crw .dcr .dcs .dng .drf .eip .erf .fff .gpr .iiq "
    ".k25 .kdc .mdc .mef .mos .mrw .nef .nrw .orf .ori .pef .ptx .raf .raw .rw2 .rwl .rwz .sr2 "
    ".srf .srw .x3f"
)
# In a folder, these files are counted in a warning. Pillow reads some of them if they are named.
UNREAD_SUFFIXES = (
    f"{RAW_SUFFIXES} .360 .afphoto .ai .bpg .braw .cin .crm .cur .dcm .dcx .dds .djvu .dpx .emf "
    ".eps .exr .fit .fits .flc .fli .flif .h264 .h265 .hdp .hdr .hevc .icns .ico .insp .insv .jng "
    ".jpc .jpm .jxl .jxr .kra .m2v .mjpeg .mng .nev .ora .pam .pcd .pct .pfm .pict .psb .psp .r3d "
    ".ras .rgb .sgi .svg .svgz .wbmp .wdp .wmf .xbm .xcf .xpm .y4m"
)
